name: gsn
